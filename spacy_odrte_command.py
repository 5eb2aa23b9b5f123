"""The entry point of the `odrte` command.

Importing `spacy_odrte` imports spaCy, which takes seconds. This module lies outside the package so
that it runs first and can ask the package to wait, which keeps help and usage errors quick.
"""

is_running = False


def main() -> None:
    global is_running
    is_running = True
    from spacy_odrte import cli

    cli.main()
