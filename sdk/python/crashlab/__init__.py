"""Runs Crash Lab from Python. Every check and verdict is the `crashlab` program's."""

from crashlab._api import Agent, Scenario, explore, load_agent, load_scenario, run_scenario, validate_document
from crashlab._program import CrashlabError, Issue
from crashlab._results import Finding, Result, Verdict

__all__ = [
    "Agent",
    "CrashlabError",
    "Finding",
    "Issue",
    "Result",
    "Scenario",
    "Verdict",
    "explore",
    "load_agent",
    "load_scenario",
    "run_scenario",
    "validate_document",
]
