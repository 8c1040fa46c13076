"""Recordings of sensors and sound, from files to windows."""
