-- Four small tables, of 3, 13, 23 and 8 rows.
CREATE TEMPORARY TABLE numbers (n INT PRIMARY KEY)
WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 23)
SELECT n FROM counted;

CREATE TABLE servers (src_id INT PRIMARY KEY, host VARCHAR(40), cores SMALLINT, since DATE);
INSERT INTO servers
SELECT n, CONCAT('rack-', n), 16 * n, DATE '2019-03-01' + INTERVAL n YEAR FROM numbers WHERE n <= 3;

CREATE TABLE users (id INT PRIMARY KEY, login VARCHAR(20), active TINYINT(1), joined YEAR);
INSERT INTO users SELECT n, CONCAT('user', n), n % 2, 2000 + n FROM numbers WHERE n <= 13;

CREATE TABLE vmLog (id BIGINT PRIMARY KEY, vm INT, event ENUM('start', 'stop'), at DATETIME);
INSERT INTO vmLog
SELECT n, 1 + n % 8, 1 + n % 2, TIMESTAMP '2024-05-01 08:00:00' + INTERVAL n HOUR FROM numbers;

CREATE TABLE vms (id INT PRIMARY KEY, name VARCHAR(40), server INT, price DECIMAL(6, 2), note TEXT);
INSERT INTO vms
SELECT n, CONCAT('vm-', n), 1 + n % 3, 4.5 * n, IF(n % 3 = 0, 'größer 药水', NULL) FROM numbers WHERE n <= 8;
