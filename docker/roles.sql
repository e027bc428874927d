-- pg-anon needs no superuser: it runs as the database's owner. The analyst reads only what is granted.
CREATE ROLE dba LOGIN PASSWORD 'demo';
CREATE ROLE analyst LOGIN PASSWORD 'demo';
CREATE DATABASE clinic OWNER dba;
