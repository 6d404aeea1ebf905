-- Production classes in each repository, by documentation tier.
SELECT
    repository_name,
    count(class_id) AS classes,
    count(*) FILTER (doc_tier = 'full') AS fully_documented,
    count(*) FILTER (doc_tier = 'partial') AS partly_documented,
    count(*) FILTER (doc_tier = 'none') AS undocumented
FROM repositories
LEFT JOIN classes USING (repository_name)
GROUP BY repository_name
ORDER BY classes DESC, repository_name;
