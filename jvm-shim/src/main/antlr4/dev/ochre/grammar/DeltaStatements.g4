// The statements that Delta adds to Spark SQL. Whatever does not parse here goes to Spark's parser.
// Expressions, types and queries are matched as runs of tokens, whose text Spark then parses.
grammar DeltaStatements;

options { caseInsensitive = true; }

single: statement ';'* EOF;

statement
    : (DESC | DESCRIBE) HISTORY tableOrPath (LIMIT limit=INTEGER)?                    #history
    | (DESC | DESCRIBE) DETAIL tableOrPath                                            #detail
    | OPTIMIZE tableOrPath FULL? (WHERE condition=passage)?
        (ZORDER BY ('(' names ')' | names))?                                          #optimize
    | VACUUM tableOrPath vacuumOption*                                                #vacuum
    | RESTORE TABLE? name TO? asOf                                                    #restore
    | CONVERT TO DELTA name (NO STATISTICS)? (PARTITIONED BY '(' columns=passage ')')? #convert
    | (CREATE TABLE (IF NOT EXISTS)? | (CREATE OR)? REPLACE TABLE) target=name
        (SHALLOW | DEEP)? CLONE source=name asOf? cloneOption*                        #clone
    | ALTER TABLE name DROP FEATURE (feature=passage) (TRUNCATE HISTORY)?              #dropFeature
    | ALTER TABLE table=name (ALTER | CHANGE) COLUMN? column=name SYNC IDENTITY       #syncIdentity
    | REORG TABLE name (WHERE condition=passage)?
        APPLY '(' (PURGE | UPGRADE passage) ')'                                        #reorg
    | GENERATE kind=identifier FOR TABLE name                                         #generate
    | FSCK REPAIR TABLE name (DRY RUN)?                                               #fsck
    ;

vacuumOption
    : LITE
    | FULL
    | DRY RUN
    | RETAIN minus='-'? hours=(INTEGER | DECIMAL) HOURS
    | USING INVENTORY (name | '(' query=passage ')')
    ;

asOf
    : FOR? (VERSION | SYSTEM_VERSION) AS OF version=(INTEGER | STRING)
    | FOR? (TIMESTAMP | SYSTEM_TIME) AS OF time=passage
    ;

cloneOption: TBLPROPERTIES '(' property (',' property)* ')' | LOCATION STRING;

property: (key=STRING | name) '='? value=(STRING | INTEGER | DECIMAL | WORD);

tableOrPath: STRING | name;

names: name (',' name)*;

name: identifier ('.' identifier)*;

passage: (~';')+?;

identifier
    : WORD | QUOTED | ALTER | APPLY | AS | BY | CHANGE | CLONE | COLUMN | CONVERT | CREATE | DEEP
    | DELTA | DESC | DESCRIBE | DETAIL | DROP | DRY | EXISTS | FEATURE | FOR | FSCK | FULL | GENERATE
    | HISTORY | HOURS | IDENTITY | IF | INVENTORY | LIMIT | LITE | LOCATION | NO | NOT | OF | OPTIMIZE
    | OR | PARTITIONED | PURGE | REORG | REPAIR | REPLACE | RESTORE | RETAIN | RUN | SHALLOW
    | STATISTICS | SYNC | SYSTEM_TIME | SYSTEM_VERSION | TABLE | TBLPROPERTIES | TIMESTAMP | TO
    | TRUNCATE | UPGRADE | USING | VACUUM | VERSION | WHERE | ZORDER
    ;

ALTER: 'ALTER';
APPLY: 'APPLY';
AS: 'AS';
BY: 'BY';
CHANGE: 'CHANGE';
CLONE: 'CLONE';
COLUMN: 'COLUMN';
CONVERT: 'CONVERT';
CREATE: 'CREATE';
DEEP: 'DEEP';
DELTA: 'DELTA';
DESC: 'DESC';
DESCRIBE: 'DESCRIBE';
DETAIL: 'DETAIL';
DROP: 'DROP';
DRY: 'DRY';
EXISTS: 'EXISTS';
FEATURE: 'FEATURE';
FOR: 'FOR';
FSCK: 'FSCK';
FULL: 'FULL';
GENERATE: 'GENERATE';
HISTORY: 'HISTORY';
HOURS: 'HOURS';
IDENTITY: 'IDENTITY';
IF: 'IF';
INVENTORY: 'INVENTORY';
LIMIT: 'LIMIT';
LITE: 'LITE';
LOCATION: 'LOCATION';
NO: 'NO';
NOT: 'NOT';
OF: 'OF';
OPTIMIZE: 'OPTIMIZE';
OR: 'OR';
PARTITIONED: 'PARTITIONED';
PURGE: 'PURGE';
REORG: 'REORG';
REPAIR: 'REPAIR';
REPLACE: 'REPLACE';
RESTORE: 'RESTORE';
RETAIN: 'RETAIN';
RUN: 'RUN';
SHALLOW: 'SHALLOW';
STATISTICS: 'STATISTICS';
SYNC: 'SYNC';
SYSTEM_TIME: 'SYSTEM_TIME';
SYSTEM_VERSION: 'SYSTEM_VERSION';
TABLE: 'TABLE';
TBLPROPERTIES: 'TBLPROPERTIES';
TIMESTAMP: 'TIMESTAMP';
TO: 'TO';
TRUNCATE: 'TRUNCATE';
UPGRADE: 'UPGRADE';
USING: 'USING';
VACUUM: 'VACUUM';
VERSION: 'VERSION';
WHERE: 'WHERE';
ZORDER: 'ZORDER';

INTEGER: [0-9]+;
DECIMAL: [0-9]+ '.' [0-9]*;
WORD: [A-Z0-9_\u0080-\uFFFF]+;
QUOTED: '`' (~'`' | '``')* '`';
STRING: '\'' (~['\\] | '\\' . | '\'\'')* '\'' | '"' (~["\\] | '\\' .)* '"';
COMMENT: ('--' ~[\r\n]* | '/*' .*? '*/') -> channel(HIDDEN);
SPACE: [ \t\r\n]+ -> channel(HIDDEN);
OTHER: .;
