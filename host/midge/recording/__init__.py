"""Recording labelled takes. The board only samples and sends; timing, cutting and saving happen here."""
