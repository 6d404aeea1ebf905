-- The tiers in order, with the share of each in OpenClassGen.
CREATE VIEW doc_tiers AS
SELECT * FROM (
    VALUES ('full', 1, 20), ('partial', 2, 44), ('none', 3, 36)
) AS tiers (doc_tier, rank, openclassgen_percent);
