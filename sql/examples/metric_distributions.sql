-- The distribution of each of the 27 metrics.
SELECT
    metric,
    round(avg(value), 2) AS mean,
    round(stddev_samp(value), 2) AS sd,
    min(value) AS min,
    round(quantile_cont(value, 0.25), 2) AS q1,
    round(median(value), 2) AS median,
    round(quantile_cont(value, 0.75), 2) AS q3,
    max(value) AS max
FROM (
    UNPIVOT (SELECT COLUMNS('^(Avg|Comment|Count|Max|Sum)')::DOUBLE FROM classes)
    ON COLUMNS(*) INTO NAME metric VALUE value
)
GROUP BY metric
ORDER BY metric;
