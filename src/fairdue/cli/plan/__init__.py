"""`fairdue plan`: one command for each game."""

from cyclopts import App

app = App(name="plan", help="Design the incentive for a federation.", help_format="plaintext")
_GAMES = {
    "reward": "Post one reward, shared among devices by speed.",
    "quantity": "Let nodes compete to supply, at a price that falls with the total.",
    "redistribution": "Have those who put in less pay those who put in more.",
    "auction": "Pick clients by quality and bid, within a budget.",
    "contract": "Offer a menu in which each private cost type picks its own contract.",
}
for position, (name, summary) in enumerate(_GAMES.items()):
    app.command(f"fairdue.cli.plan.{name}:{name}", name=name, help=summary, sort_key=position)
