"""The quantity games of Zeng et al.: the price falls as the total supplied grows."""
