"""From config files and overrides to a validated scenario. Hydra ends here."""
