// The statements that Delta adds to Spark SQL. Whatever does not parse here goes to Spark's parser.
// Expressions, types and queries are matched as runs of tokens, whose text Spark then parses.
grammar DeltaStatements;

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
    | REORG TABLE name (WHERE condition=passage)? APPLY '(' PURGE ')'                 #reorg
    | REORG TABLE name APPLY '(' UPGRADE UNIFORM
        '(' ICEBERG_COMPAT_VERSION '=' version=INTEGER ')' ')'                        #upgradeUniform
    | GENERATE kind=identifier FOR TABLE name                                         #generate
    | FSCK REPAIR TABLE name (DRY RUN)?                                               #fsck
    | ANALYZE TABLE name COMPUTE DELTA STATISTICS                                     #analyze
    | CREATE BLOOMFILTER INDEX ON TABLE? name
        FOR COLUMNS '(' indexed (',' indexed)* ')' indexOptions?                      #createBloomFilter
    | DROP BLOOMFILTER INDEX ON TABLE? name (FOR COLUMNS '(' names ')')?              #dropBloomFilter
    ;

// These two are only for the lines of Spark whose own parser lacks them.
constraintStatement: constraintChange ';'* EOF;

clusterStatement: clusterChange ';'* EOF;

constraintChange
    : ALTER TABLE name ADD CONSTRAINT identifier CHECK '(' condition=passage ')'      #addConstraint
    | ALTER TABLE name DROP CONSTRAINT (IF EXISTS)? identifier                        #dropConstraint
    ;

clusterChange
    : ALTER TABLE name CLUSTER BY ('(' names ')' | NONE)                              #alterCluster
    | (CREATE (OR REPLACE)? | REPLACE) EXTERNAL? TABLE beforeQuery+? clusterBy (~';')* #createClustered
    ;

clusterBy: CLUSTER BY '(' names ')';

// After any of these words, CLUSTER BY would be a clause of the table's query.
beforeQuery: '.' identifier | group | ~('(' | ')' | ';' | AS | FROM | SELECT | TABLE | VALUES | WITH);

group: '(' (group | ~('(' | ')'))* ')';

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

indexed: name indexOptions?;

indexOptions: OPTIONS '(' property (',' property)* ')';

cloneOption: TBLPROPERTIES '(' property (',' property)* ')' | LOCATION STRING;

property: (key=STRING | name) '='? value=(STRING | INTEGER | DECIMAL | WORD);

tableOrPath: STRING | name;

names: name (',' name)*;

name: identifier ('.' identifier)*;

passage: (~';')+?;

identifier
    : WORD | QUOTED | ADD | ALTER | ANALYZE | APPLY | AS | BLOOMFILTER | BY | CHANGE | CHECK | CLONE
    | CLUSTER | COLUMN | COLUMNS | COMPUTE | CONSTRAINT | CONVERT | CREATE | DEEP | DELTA | DESC
    | DESCRIBE | DETAIL | DROP | DRY | EXISTS | EXTERNAL | FEATURE | FOR | FROM | FSCK | FULL
    | GENERATE | HISTORY | HOURS | IDENTITY | IF | INDEX | INVENTORY | LIMIT | LITE | LOCATION | NO
    | NONE | NOT | OF | ON | OPTIMIZE | OPTIONS | OR | PARTITIONED | PURGE | REORG | REPAIR
    | REPLACE | RESTORE | RETAIN | RUN | SELECT | SHALLOW | STATISTICS | SYNC | SYSTEM_TIME
    | SYSTEM_VERSION | TABLE | TBLPROPERTIES | TIMESTAMP | TO | TRUNCATE | UPGRADE | USING | VACUUM
    | ICEBERG_COMPAT_VERSION | UNIFORM | VALUES | VERSION | WHERE | WITH | ZORDER
    ;

// Spelt by letters, since the ANTLR of Spark 3.5 has no option to ignore case.
ADD: A D D;
ALTER: A L T E R;
ANALYZE: A N A L Y Z E;
APPLY: A P P L Y;
AS: A S;
BLOOMFILTER: B L O O M F I L T E R;
BY: B Y;
CHANGE: C H A N G E;
CHECK: C H E C K;
CLONE: C L O N E;
CLUSTER: C L U S T E R;
COLUMN: C O L U M N;
COLUMNS: C O L U M N S;
COMPUTE: C O M P U T E;
CONSTRAINT: C O N S T R A I N T;
CONVERT: C O N V E R T;
CREATE: C R E A T E;
DEEP: D E E P;
DELTA: D E L T A;
DESC: D E S C;
DESCRIBE: D E S C R I B E;
DETAIL: D E T A I L;
DROP: D R O P;
DRY: D R Y;
EXISTS: E X I S T S;
EXTERNAL: E X T E R N A L;
FEATURE: F E A T U R E;
FOR: F O R;
FROM: F R O M;
FSCK: F S C K;
FULL: F U L L;
GENERATE: G E N E R A T E;
HISTORY: H I S T O R Y;
HOURS: H O U R S;
ICEBERG_COMPAT_VERSION: I C E B E R G '_' C O M P A T '_' V E R S I O N;
IDENTITY: I D E N T I T Y;
IF: I F;
INDEX: I N D E X;
INVENTORY: I N V E N T O R Y;
LIMIT: L I M I T;
LITE: L I T E;
LOCATION: L O C A T I O N;
NO: N O;
NONE: N O N E;
NOT: N O T;
OF: O F;
ON: O N;
OPTIMIZE: O P T I M I Z E;
OPTIONS: O P T I O N S;
OR: O R;
PARTITIONED: P A R T I T I O N E D;
PURGE: P U R G E;
REORG: R E O R G;
REPAIR: R E P A I R;
REPLACE: R E P L A C E;
RESTORE: R E S T O R E;
RETAIN: R E T A I N;
RUN: R U N;
SELECT: S E L E C T;
SHALLOW: S H A L L O W;
STATISTICS: S T A T I S T I C S;
SYNC: S Y N C;
SYSTEM_TIME: S Y S T E M '_' T I M E;
SYSTEM_VERSION: S Y S T E M '_' V E R S I O N;
TABLE: T A B L E;
TBLPROPERTIES: T B L P R O P E R T I E S;
TIMESTAMP: T I M E S T A M P;
TO: T O;
TRUNCATE: T R U N C A T E;
UNIFORM: U N I F O R M;
UPGRADE: U P G R A D E;
USING: U S I N G;
VACUUM: V A C U U M;
VALUES: V A L U E S;
VERSION: V E R S I O N;
WHERE: W H E R E;
WITH: W I T H;
ZORDER: Z O R D E R;

INTEGER: [0-9]+;
DECIMAL: [0-9]+ '.' [0-9]*;
WORD: [A-Za-z0-9_\u0080-\uFFFF]+;
QUOTED: '`' (~'`' | '``')* '`';
STRING: '\'' (~['\\] | '\\' . | '\'\'')* '\'' | '"' (~["\\] | '\\' .)* '"';
COMMENT: ('--' ~[\r\n]* | '/*' .*? '*/') -> channel(HIDDEN);
SPACE: [ \t\r\n]+ -> channel(HIDDEN);
OTHER: .;

fragment A: [Aa];
fragment B: [Bb];
fragment C: [Cc];
fragment D: [Dd];
fragment E: [Ee];
fragment F: [Ff];
fragment G: [Gg];
fragment H: [Hh];
fragment I: [Ii];
fragment K: [Kk];
fragment L: [Ll];
fragment M: [Mm];
fragment N: [Nn];
fragment O: [Oo];
fragment P: [Pp];
fragment R: [Rr];
fragment S: [Ss];
fragment T: [Tt];
fragment U: [Uu];
fragment V: [Vv];
fragment W: [Ww];
fragment X: [Xx];
fragment Y: [Yy];
fragment Z: [Zz];
