-- How many repositories came how far towards a problem, over all editions of a mined benchmark.
WITH stages (stage, repositories_that) AS (
    VALUES (0, 'were looked at'), (1, 'had a candidate'), (2, 'had one that was tried'), (3, 'could be fetched'),
        (4, 'ship tests'), (5, 'got an environment'), (6, 'gave a problem')
),
reached AS (
    SELECT benchmark, repository_name, 0 AS stage FROM mined_repositories
    UNION ALL
    SELECT benchmark, repository_name, CASE
        WHEN step IN ('opt_out', 'license', 'secret', 'edit_or_copy') THEN 1
        WHEN step = 'revision' THEN 2 WHEN step = 'no_suite' THEN 3 WHEN step IN ('environment', 'tests_not_run') THEN 4 ELSE 5 END
    FROM rejected_problems
    UNION ALL
    SELECT benchmark, repository_name, 6 FROM problems
),
furthest AS (SELECT benchmark, max(stage) AS furthest FROM reached GROUP BY benchmark, repository_name)
SELECT benchmark, repositories_that, count(*) FILTER (furthest >= stage) AS repositories
FROM furthest JOIN benchmarks USING (benchmark) SEMI JOIN mined_repositories USING (benchmark) CROSS JOIN stages
WHERE stage NOT IN (3, 4, 5) OR contains(settings, '"in_project": true')
GROUP BY benchmark, stage, repositories_that
ORDER BY benchmark, stage;
