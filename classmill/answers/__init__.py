"""From a reply, a patch or a folder to the files that a solver wrote."""
