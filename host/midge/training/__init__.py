"""What `train` decides: how data is split and scaled, which networks are tried, and which one is kept."""
