"""From kernel calls to machine code or bytecode, by passes that know no chip. See docs/architecture.md."""
