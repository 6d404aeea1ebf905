-- Problems with a fault: by the last `bench check`, or else as a run found them.
SELECT benchmark, task_id, kind, cause FROM problem_checks WHERE kind IS NOT NULL
UNION ALL
SELECT benchmark, task_id, if(status = 'setup_fault', status, 'broken'), min(fault)
FROM run_problems JOIN (SELECT run_id, stored_name(benchmark) AS benchmark, benchmark_hash FROM runs) USING (run_id)
SEMI JOIN benchmarks USING (benchmark, benchmark_hash)
ANTI JOIN problem_checks USING (benchmark, task_id)
WHERE fault IS NOT NULL
GROUP BY ALL
ORDER BY benchmark, length(task_id), task_id, kind;
