-- The source database at the time that the fixtures were generated.
SET sql_mode = '';

CREATE TABLE customers (id INT PRIMARY KEY, email TEXT, seen DATETIME);
INSERT INTO customers VALUES (1, 'a@example.com', '2020-01-02 03:04:05'), (2, NULL, NULL), (3, '', NULL);
CREATE TABLE exported_customers LIKE customers;
CREATE TABLE zero_dates (id INT PRIMARY KEY, day DATE);
INSERT INTO zero_dates VALUES (1, '0000-00-00');
CREATE TABLE keywords (id INT PRIMARY KEY, `order` INT);
INSERT INTO keywords VALUES (1, 10);
CREATE TABLE resumed (id INT PRIMARY KEY, label TEXT);
INSERT INTO resumed VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, ',');

-- The destination's rows, the interrupted job's rows, and the next job's rows.
CREATE TABLE old_items (id INT PRIMARY KEY, label TEXT, part INT, updated_at DATETIME DEFAULT '2020-01-01');
CREATE TABLE new_items LIKE old_items;
CREATE TABLE next_items LIKE old_items;
INSERT INTO old_items (id, label, part) VALUES (1, 'old', 0), (2, 'old', 0), (3, 'old', 1), (4, 'old', 1);
INSERT INTO new_items (id, label, part) VALUES (2, 'new', 0), (3, 'new', 1), (5, 'new', 2);
INSERT INTO next_items (id, label, part) VALUES (9, 'next', 9);

-- One table for each type of watermark.
CREATE TABLE by_id (id INT AUTO_INCREMENT PRIMARY KEY, label TEXT);
INSERT INTO by_id VALUES (1, 'a'), (3, 'c'), (6, 'f');
CREATE TABLE by_datetime (id INT PRIMARY KEY, label TEXT, checked DATETIME);
INSERT INTO by_datetime VALUES (1, 'a', '2020-01-01 08:00:00'), (2, 'b', '2020-01-01 10:00:00'), (3, 'c', '2020-01-01 10:00:00'), (4, 'd', NULL);
CREATE TABLE by_timestamp (id INT PRIMARY KEY, label TEXT, checked TIMESTAMP(3) NULL);
INSERT INTO by_timestamp VALUES (1, 'a', '2020-01-01 08:00:00'), (2, 'b', '2020-01-01 10:00:00.250');
CREATE TABLE by_date (id INT PRIMARY KEY, label TEXT, checked DATE);
INSERT INTO by_date VALUES (1, 'a', '2019-01-01'), (2, 'b', '2020-01-01');
CREATE TABLE by_decimal (label TEXT, checked DECIMAL(6, 2));
INSERT INTO by_decimal VALUES ('a', 1.5), ('a', 1.5), ('b', 2.25);
CREATE TABLE by_double (id INT PRIMARY KEY, checked DOUBLE);
INSERT INTO by_double VALUES (1, -0.5), (2, 0.125);
