-- The share of classes in each documentation tier, beside OpenClassGen's.
SELECT
    doc_tier,
    count(class_id) AS classes,
    round(100 * count(class_id) / nullif(sum(count(class_id)) OVER (), 0), 1) AS percent,
    openclassgen_percent
FROM doc_tiers
LEFT JOIN classes USING (doc_tier)
GROUP BY doc_tier, rank, openclassgen_percent
ORDER BY rank;
