"""One public function a command, each joining the stages that it needs."""
