"""Mine classes inside their projects, with the projects' own tests."""
