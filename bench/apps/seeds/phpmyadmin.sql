-- Run once for each name, which gets a customer, a table, a database and a user.
CREATE USER IF NOT EXISTS admin@localhost IDENTIFIED BY '$password';
GRANT ALL ON *.* TO admin@localhost WITH GRANT OPTION;
CREATE DATABASE IF NOT EXISTS shop;
CREATE TABLE IF NOT EXISTS shop.customers (id INT PRIMARY KEY AUTO_INCREMENT, name VARCHAR(40), city VARCHAR(40));
INSERT INTO shop.customers (name, city) VALUES ('$name', 'Oslo');
CREATE TABLE shop.$name (id INT PRIMARY KEY AUTO_INCREMENT, item VARCHAR(40));
INSERT INTO shop.$name (item) VALUES ('$name seeds'), ('$name bulbs');
CREATE DATABASE ${name}_db;
CREATE USER $name@localhost;
