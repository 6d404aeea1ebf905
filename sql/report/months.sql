-- Each model's class-level pass@1, by the month in which the code was written.
SELECT benchmark, run_id, label, cutoff::DATE AS cutoff, month::DATE AS month, s.problems, value, low, high,
    problems_scored - sum(s.problems) OVER (PARTITION BY run_id) AS problems_in_no_month
FROM standing_runs() JOIN run_scores AS s USING (run_id)
WHERE measure = 'monthly_class_success'
ORDER BY benchmark, label, month;
