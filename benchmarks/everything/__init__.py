"""Every feature, through every interface, at three sizes and in awkward shapes, beside a floor."""
