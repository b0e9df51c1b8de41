from fairdue.cli import main

main()
