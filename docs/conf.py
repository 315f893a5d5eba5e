"""How Sphinx builds the manual. The reference is filled in here, so no name can be left out."""

import inspect
import pkgutil
import re

import typer
from typer.cli import get_docs_for_click

import multiarm as ma
from multiarm.cli.app import app as commands

project = html_title = "multiarm"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_attr_annotations = False
smartquotes_action = "D"  # quotes stay as they are typed in code
toc_object_entries_show_parents = "hide"
add_module_names = False

# A name goes to the page that lists the package it comes from, or else to that of the bandit.
PAGES = {
    "reference/policies": ("policies", "engine", "agents"),
    "reference/simulation": ("simulation", "loading", "environments"),
    "reference/logs": ("logs", "tables"),
    "reference/results": ("display",),
    "reference/live": ("live", "client"),
}
# What users get back, and so never construct.
RETURNED = {
    "reference/simulation": ["environments.visit.Visit"],
    "reference/results": [
        "display.results.Result",
        *("simulation.results.Simulation", "simulation.results.Sweep"),
        *("simulation.outcome.Outcome", "simulation.outcome.Curves", "simulation.outcome.Paths"),
        *("simulation.trace.Trace", "simulation.trace.Step"),
        *("inference.report.Analysis", "inference.report.ArmResult", "inference.gain.Gain"),
        *("logs.evaluation.Evaluation", "logs.estimators.Estimate"),
        *("logs.replay_results.Replay", "logs.replay_results.Replays"),
    ],
    "reference/live": [
        *("Store", "Experiment", "Decision"),
        *("client.Refused", "client.ServiceUnavailable"),
    ],
}
FIRST = ["connect", "Store", "Experiment", "Decision", "Client", "Bandit", "simulate", "Auto"]
# Methods that serve the rest of the package, by the class that defines them or a base of that.
INTERNAL = {
    "Problem": "checked_runs checked_steps divergences for_runs for_steps knows_means moves pay "
    "reward",
    "Policy": "context_shapes memory_sizes move_arm negated parameters rising scratch_size store "
    "within",
    "Catalogue": "plot",
    "Store": "overview tended together",
    "Experiment": "activity audiences decide_each export_chunks revision reward_each "
    "takes_context timeline track_each",
    "Simulation": "setting",
    "Estimate": "figure span",
    "Replay": "estimate",
}
ONLY = {"Table": ["columns", "numbers", "texts"], "AsyncClient": ["close"], "Gym": []}


def find(name):
    return pkgutil.resolve_name(f"multiarm.{name}")


def names_on(page):
    """The most used names, then functions, classes, errors and what they return."""

    def order(name):
        value = find(name)
        return inspect.isclass(value) and 1 + issubclass(value, Exception), name.lower()

    def page_of(name):
        package = find(name).__module__.split(".")[1]
        return next((each for each in PAGES if package in PAGES[each]), "reference/bandit")

    returned, names = RETURNED.get(page, []), sorted([*ma.__all__, "tables.Table"], key=order)
    listed = [name for name in names if page_of(name) == page and name not in returned] + returned
    return sorted(listed, key=lambda name: FIRST.index(name) if name in FIRST else len(FIRST))


def members(kind):
    """The methods and properties to show. `Policy` and `Result` describe theirs once for all."""
    if kind.__name__ in ONLY:
        return ONLY[kind.__name__]
    bases = [base for base in kind.__mro__ if base.__module__.startswith("multiarm")]
    if ma.Policy in bases[1:]:
        return []
    hidden = {name for base in bases for name in INTERNAL.get(base.__name__, "").split()}
    for base in bases[1:]:
        if base.__name__ in ("Result", "Simulation"):
            hidden.update(dir(base))
    found = {name: each for base in reversed(bases) for name, each in vars(base).items()}
    return [
        name
        for name, each in found.items()
        if name[0] != "_" and name not in hidden
        if inspect.isfunction(each) or isinstance(each, property | classmethod)
    ]


def is_constructed(name):
    return name != "Shape" and not any(name in names for names in RETURNED.values())


def entry(name):
    if not inspect.isclass(value := find(name)):
        return f".. autofunction:: multiarm.{name}"
    shown = ", ".join(members(value))
    return f".. autoclass:: multiarm.{name}" + f"\n   :members: {shown}" * bool(shown)


def parameters(value):
    """A policy's `__new__` takes anything, so as to name a wrong parameter in its own words."""
    found = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters
    return [each.replace(annotation=each.empty) for each in found.values() if each.name != "self"]


def sign(app, what, name, value, options, signature, returned):
    if what == "class" and signature and not is_constructed(name.removeprefix("multiarm.")):
        return "", None
    if what == "class" and issubclass(value, ma.Policy):
        return str(inspect.Signature(parameters(value))), None


def link(app, what, name, value, options, lines):
    """Make a link of each class or method that a docstring names."""
    named = r"`([A-Z][a-z]\w+(?:\.\w+)?)`"
    lines[:] = [re.sub(named, r":py:obj:`\1 <.\1>`", line) for line in lines]


def fill(app, page, source):
    if "<!-- public names -->" in source[0]:
        block = "\n\n".join(["```{eval-rst}", *map(entry, names_on(page)), "```"])
        source[0] = source[0].replace("<!-- public names -->", block)
    if "<!-- commands -->" in source[0]:
        root = typer.main.get_command(commands)
        text = get_docs_for_click(obj=root, ctx=typer.Context(root), name="multiarm")
        text = re.sub(r"(?<= )(--[a-z-]+)(?![^`\n]*`:)", r"`\1`", text)
        source[0] = source[0].replace("<!-- commands -->", re.sub(r"\A# .*\n", "", text))


def setup(app):
    app.connect("source-read", fill)
    app.connect("autodoc-process-signature", sign)
    app.connect("autodoc-process-docstring", link)
