"""Arm's Cortex-M chips, tuned for the RP2040's Cortex-M0+."""
