-- Fully documented classes that run with nothing but the standard library, most complex first.
SELECT class_name, CountDeclMethod, SumCyclomatic, call_depth, dependency_level
FROM classes
WHERE doc_tier = 'full' AND dependency_level IN ('builtins', 'stdlib')
ORDER BY SumCyclomatic DESC, class_id
LIMIT 20;
