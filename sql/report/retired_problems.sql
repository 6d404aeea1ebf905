-- The problems that no longer count.
SELECT benchmark, task_id, retired_at::DATE AS retired_on, kind, reason FROM retired_problems
ORDER BY benchmark, retired_at, task_id;
