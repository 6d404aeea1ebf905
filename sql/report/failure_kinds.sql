-- Answers by kind of failure: for each run, and by the reference's coupling and complexity.
SELECT
    group_id, dimension, band, count(*) AS answers, count(*) FILTER (passed) AS passed,
    count(*) FILTER (failure_kind = 'syntax') AS syntax,
    count(*) FILTER (failure_kind = 'structure') AS structure,
    count(*) FILTER (failure_kind = 'dependency') AS dependency,
    count(*) FILTER (failure_kind = 'timeout') AS timeout,
    count(*) FILTER (failure_kind = 'logic') AS logic,
    count(*) FILTER (failure_kind = 'tampering') AS tampering,
    count(*) FILTER (failure_kind = 'patch') AS patch,
    count(*) FILTER (failure_kind = 'regression') AS regression
FROM (
    UNPIVOT (
        SELECT group_id, passed, failure_kind, run_id AS run,
            coupling_band(CountClassCoupled) AS coupling, complexity_band(SumCyclomatic) AS complexity
        FROM sample_results JOIN run_problems USING (run_id, task_id) JOIN runs USING (run_id)
        WHERE passed IS NOT NULL
    ) ON run, coupling, complexity INTO NAME dimension VALUE band
)
GROUP BY ALL
ORDER BY group_id, dimension, band;
