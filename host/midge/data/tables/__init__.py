"""Tables, from a file's text to examples."""
