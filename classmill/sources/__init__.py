"""Where code comes from: git remotes, local repositories, folders and a package index."""
