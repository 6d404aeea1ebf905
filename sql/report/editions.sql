-- Each benchmark's editions, and the dates of the code that each added.
SELECT benchmark, edition, created_at::DATE AS made_on, problems_added, repositories, new_from, new_to, benchmark_hash
FROM editions LEFT JOIN (
    SELECT benchmark, edition, count(DISTINCT repository_name) AS repositories,
        min(new_after)::DATE AS new_from, max(new_after)::DATE AS new_to
    FROM problems GROUP BY ALL
) USING (benchmark, edition)
ORDER BY benchmark, edition;
