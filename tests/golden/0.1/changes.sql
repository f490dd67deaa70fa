-- Changes after the watermarks were stored. Each table gets late rows and one row above its watermark.
INSERT INTO by_id VALUES (2, 'late'), (5, 'late'), (7, 'g');
UPDATE by_datetime SET label = 'changed' WHERE id = 2;
INSERT INTO by_datetime VALUES (5, 'late', '2020-01-01 09:30:00'), (6, 'late', NULL), (7, 'g', '2020-01-02');
INSERT INTO by_timestamp VALUES (3, 'late', '2020-01-01 10:00:00.125'), (4, 'd', '2020-01-02');
INSERT INTO by_date VALUES (3, 'late', '2020-01-01'), (4, 'd', '2020-01-02');
INSERT INTO by_decimal VALUES ('a', 1.5), ('c', 3);
INSERT INTO by_double VALUES (3, 0), (4, 1e10);
