"""Loads what each app adds to those below it: its jobs, and its additions to their hooks. Lowest first."""

# isort: off
import attestation.additions
import attestation.reports.additions
import attestation.bills.additions
import attestation.savings.additions
import attestation.alerts.additions  # noqa: F401
import budgetui.base.jobs.tasks
import budgetui.base.jobs.additions
import budgetui.prompts.profiles.additions
import budgetui.prompts.profiles.capping
import budgetui.prompts.rollouts.additions
import budgetui.prompts.tuning.additions
import budgetui.prompts.probes.additions
import budgetui.server.demo.additions  # noqa: F401
