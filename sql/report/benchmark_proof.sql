-- The strength of each proven problem's tests.
SELECT benchmark, task_id, test_count, branch_coverage, mutation_score
FROM problems ANTI JOIN retired_problems USING (benchmark, task_id)
WHERE branch_coverage IS NOT NULL AND mutation_score IS NOT NULL
ORDER BY benchmark, task_id;
