"""A live market over HTTP. `admin` runs campaigns, `server` serves them and `client` sells."""
