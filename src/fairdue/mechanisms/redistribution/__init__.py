"""The redistribution game of Yuan et al.: those who put in less pay those who put in more."""
