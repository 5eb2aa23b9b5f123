"""The presets. This folder is installed as `spacy_odrte.configs`."""
