"""What every package uses: errors, settings, dates, threads and users' files."""
