"""`routedctl train`."""

import typer

from routed_extproc.cli import train_classifier, train_router

app = typer.Typer()
train = typer.Typer(no_args_is_help=True, help="Train a classifier or the learned router.")
train.add_typer(train_router.app)
train.add_typer(train_classifier.app)
app.add_typer(train, name="train")
