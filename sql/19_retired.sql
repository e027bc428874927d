-- Functions of earlier versions. CREATE OR REPLACE would leave them beside the new ones, and make calls ambiguous.
DROP FUNCTION IF EXISTS pganon._check_sensitive(regclass, text[], jsonb);
DROP FUNCTION IF EXISTS pganon._lowest(text, regclass, text[], text, float8[], text[]);
