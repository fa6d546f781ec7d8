"""The tables of skills: their versions, their online tests, and the apps that declare or can run them."""

from spanlane.store.tables import RunTable, Table

SKILLS = "spanlane_store.skills"
SKILL_TESTS = "spanlane_store.skill_tests"
SKILL_TESTERS = "spanlane_store.skill_testers"
SKILL_DECLARATIONS = "spanlane_store.skill_declarations"

TABLES = (Table(SKILLS), RunTable(SKILL_TESTS), Table(SKILL_TESTERS), Table(SKILL_DECLARATIONS))
