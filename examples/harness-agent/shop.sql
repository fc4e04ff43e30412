CREATE TABLE orders (number TEXT PRIMARY KEY, item TEXT, status TEXT);
INSERT INTO orders VALUES
  ('A-101', 'tent', 'shipped'),
  ('A-102', 'stove', 'cancelled'),
  ('A-103', 'lantern', 'delivered');
