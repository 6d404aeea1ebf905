-- Why a repository's tests could not be run, at the last attempt of each benchmark.
SELECT benchmark, repository_name, step, reason, classes
FROM (
    SELECT benchmark, coalesce(r.repository_name, c.repository_name) AS repository_name, edition, step, reason, count(*) AS classes
    FROM rejected_problems AS r LEFT JOIN all_classes AS c USING (class_id) JOIN benchmarks USING (benchmark)
    WHERE step IN ('revision', 'no_suite', 'environment') AND contains(settings, '"in_project": true')
    GROUP BY ALL
)
QUALIFY rank() OVER (PARTITION BY benchmark, repository_name ORDER BY edition DESC) = 1
ORDER BY benchmark, step, classes DESC, repository_name;
