"""Log to evidence; evidence, graph and catalog to findings."""
