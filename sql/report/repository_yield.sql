-- What each repository gave, and why no more. A report is passed on, so it has no path of a log.
SELECT benchmark, repository_name, coalesce(tests_passed || ' of ' || nullif(tests_run, 0), '') AS tests, candidates, problems,
    coalesce(cause, '') AS cause
FROM repository_yield WHERE benchmark IS NOT NULL
ORDER BY benchmark, problems, candidates DESC, repository_name;
