BEGIN TRANSACTION;
CREATE TABLE changes (
    number INTEGER PRIMARY KEY, at TEXT NOT NULL, who TEXT NOT NULL,
    sheet TEXT NOT NULL, note TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    origin TEXT NOT NULL, page TEXT NOT NULL
);
INSERT INTO "changes" VALUES(1,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','field:peso_neonato','3180','','page');
INSERT INTO "changes" VALUES(2,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','field:diabete','n','','page');
INSERT INTO "changes" VALUES(3,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','field:pH','?','','page');
INSERT INTO "changes" VALUES(4,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','comment','x','','page');
INSERT INTO "changes" VALUES(5,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','done:extraction','{"field:codice_ambulatoriale": "", "field:reparto": "", "field:dottore": "", "field:tipologia_parto": "", "field:data_nascita": "", "field:pH": "?", "field:pCO2_mmHg": "", "field:pO2_mmHg": "", "field:HCO3_act_mEq_L": "", "field:HCO3_std_mEq_L": "", "field:base_excess_blood_mmol_L": "", "field:base_excess_ecf_mmol_L": "", "field:base_excess_mmol_L": "", "field:ctCO2_mmol_L": "", "field:lattato_mmol_L": "", "field:peso_neonato": "3.180", "field:lunghezza_neonato": "", "field:circonferenza_cranica": "", "field:apgar1": "", "field:apgar2": "", "field:sesso": "", "field:peso_materno": "", "field:guadagno_peso_materno": "", "field:ipertensione": "", "field:diabete": "no", "field:obesita": "", "field:extra": ""}','','');
INSERT INTO "changes" VALUES(6,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','corrected','03 parto spontaneo','','page');
INSERT INTO "changes" VALUES(7,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','done:correction','{"corrected": "03 parto spontaneo"}','','');
INSERT INTO "changes" VALUES(8,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','spans','[[12,16,"peso_neonato"]]','','page');
INSERT INTO "changes" VALUES(9,'2027-01-01T05:43:22+00:00','Anna','Anna','5d527e6d2370c543bd30e61405b0068a','done:ner','{"spans": "[[12,16,\"peso_neonato\"]]"}','','');
INSERT INTO "changes" VALUES(10,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','field:peso_neonato','3,1','','page');
INSERT INTO "changes" VALUES(11,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','field:diabete','n','','page');
INSERT INTO "changes" VALUES(12,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','field:pH','?','','page');
INSERT INTO "changes" VALUES(13,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','comment','x','','page');
INSERT INTO "changes" VALUES(14,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','done:extraction','{"field:codice_ambulatoriale": "", "field:reparto": "", "field:dottore": "", "field:tipologia_parto": "", "field:data_nascita": "", "field:pH": "?", "field:pCO2_mmHg": "", "field:pO2_mmHg": "", "field:HCO3_act_mEq_L": "", "field:HCO3_std_mEq_L": "", "field:base_excess_blood_mmol_L": "", "field:base_excess_ecf_mmol_L": "", "field:base_excess_mmol_L": "", "field:ctCO2_mmol_L": "", "field:lattato_mmol_L": "", "field:peso_neonato": "3.100", "field:lunghezza_neonato": "", "field:circonferenza_cranica": "", "field:apgar1": "", "field:apgar2": "", "field:sesso": "", "field:peso_materno": "", "field:guadagno_peso_materno": "", "field:ipertensione": "", "field:diabete": "no", "field:obesita": "", "field:extra": ""}','','');
INSERT INTO "changes" VALUES(15,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','corrected','03 parto spontaneo','','page');
INSERT INTO "changes" VALUES(16,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','done:correction','{"corrected": "03 parto spontaneo"}','','');
INSERT INTO "changes" VALUES(17,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','spans','[[12,16,"peso_neonato"]]','','page');
INSERT INTO "changes" VALUES(18,'2027-01-01T05:43:22+00:00','Bruno','Bruno','5d527e6d2370c543bd30e61405b0068a','done:ner','{"spans": "[[12,16,\"peso_neonato\"]]"}','','');
INSERT INTO "changes" VALUES(19,'2027-01-01T05:43:22+00:00','Anna','','5d527e6d2370c543bd30e61405b0068a','field:peso_neonato','3.180','Anna','page');
INSERT INTO "changes" VALUES(20,'2027-01-01T05:43:22+00:00','Anna','','5d527e6d2370c543bd30e61405b0068a','done:extraction','{"field:codice_ambulatoriale": "", "field:reparto": "", "field:dottore": "", "field:tipologia_parto": "", "field:data_nascita": "", "field:pH": "?", "field:pCO2_mmHg": "", "field:pO2_mmHg": "", "field:HCO3_act_mEq_L": "", "field:HCO3_std_mEq_L": "", "field:base_excess_blood_mmol_L": "", "field:base_excess_ecf_mmol_L": "", "field:base_excess_mmol_L": "", "field:ctCO2_mmol_L": "", "field:lattato_mmol_L": "", "field:peso_neonato": "3.180", "field:lunghezza_neonato": "", "field:circonferenza_cranica": "", "field:apgar1": "", "field:apgar2": "", "field:sesso": "", "field:peso_materno": "", "field:guadagno_peso_materno": "", "field:ipertensione": "", "field:diabete": "no", "field:obesita": "", "field:extra": ""}','','');
INSERT INTO "changes" VALUES(21,'2027-01-01T05:43:22+00:00','Anna','Anna','960ac34bdcae34d3381ccf1403df5db3','suggested:correction','rules','','');
INSERT INTO "changes" VALUES(22,'2027-01-01T05:43:22+00:00','Anna','Anna','960ac34bdcae34d3381ccf1403df5db3','suggested:extraction','rules','','');
INSERT INTO "changes" VALUES(23,'2027-01-01T05:43:22+00:00','Anna','Anna','960ac34bdcae34d3381ccf1403df5db3','suggested:ner','rules','','');
INSERT INTO "changes" VALUES(24,'2027-01-01T05:43:22+00:00','Anna','Anna','960ac34bdcae34d3381ccf1403df5db3','field:pH','7.21','rules','page');
INSERT INTO "changes" VALUES(25,'2027-01-01T05:43:22+00:00','Anna','Anna','960ac34bdcae34d3381ccf1403df5db3','done:extraction','{"field:codice_ambulatoriale": "", "field:reparto": "", "field:dottore": "", "field:tipologia_parto": "", "field:data_nascita": "", "field:pH": "7.21", "field:pCO2_mmHg": "", "field:pO2_mmHg": "", "field:HCO3_act_mEq_L": "", "field:HCO3_std_mEq_L": "", "field:base_excess_blood_mmol_L": "", "field:base_excess_ecf_mmol_L": "", "field:base_excess_mmol_L": "", "field:ctCO2_mmol_L": "", "field:lattato_mmol_L": "", "field:peso_neonato": "", "field:lunghezza_neonato": "", "field:circonferenza_cranica": "", "field:apgar1": "", "field:apgar2": "", "field:sesso": "", "field:peso_materno": "", "field:guadagno_peso_materno": "", "field:ipertensione": "", "field:diabete": "", "field:obesita": "", "field:extra": ""}','','');
INSERT INTO "changes" VALUES(26,'2027-01-01T05:43:22+00:00','Anna','Anna','1ca906a737a6827d045c0404b0b82523','field:pH','7,','','page');
CREATE TABLE facts (
    kind TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, key)
);
INSERT INTO "facts" VALUES('batch','1','{"longest": 20, "random": 80, "disagreed": 0, "test_share": 0.5, "seed": 0, "notes": "020d0b9306ad928579763778f1352ec6abe669a6eaebd8b4521bcc62cfa7b820", "group": null}');
INSERT INTO "facts" VALUES('note','5d527e6d2370c543bd30e61405b0068a','{"id": "a", "text": "03 ps f peso3180 no diabete", "group": "a", "split": "dev", "chosen": "longest", "batch": 1}');
INSERT INTO "facts" VALUES('note','1ca906a737a6827d045c0404b0b82523','{"id": "b", "text": "tc m 2900 apgar 8/9", "group": "b", "split": "test", "chosen": "longest", "batch": 1}');
INSERT INTO "facts" VALUES('note','960ac34bdcae34d3381ccf1403df5db3','{"id": "c", "text": "\ud83d\ude42 ph 7,21", "group": "c", "split": "dev", "chosen": "longest", "batch": 1}');
INSERT INTO "facts" VALUES('setting','drafts','{"id": "329cfab8a96284af", "key": "97f73cbe2b08818d50b5d92c014afcdac7d76e861fe6cc6f0473beaafd758047"}');
INSERT INTO "facts" VALUES('person','Anna','{}');
INSERT INTO "facts" VALUES('written','28e998a84562ca24e5724cefb256acf40f5a8585d50e927f735fb442a6866547','{}');
INSERT INTO "facts" VALUES('person','Bruno','{}');
INSERT INTO "facts" VALUES('blind','5d527e6d2370c543bd30e61405b0068a:extraction','{"Anna": {"field:codice_ambulatoriale": "", "field:reparto": "", "field:dottore": "", "field:tipologia_parto": "", "field:data_nascita": "", "field:pH": "?", "field:pCO2_mmHg": "", "field:pO2_mmHg": "", "field:HCO3_act_mEq_L": "", "field:HCO3_std_mEq_L": "", "field:base_excess_blood_mmol_L": "", "field:base_excess_ecf_mmol_L": "", "field:base_excess_mmol_L": "", "field:ctCO2_mmol_L": "", "field:lattato_mmol_L": "", "field:peso_neonato": "3.180", "field:lunghezza_neonato": "", "field:circonferenza_cranica": "", "field:apgar1": "", "field:apgar2": "", "field:sesso": "", "field:peso_materno": "", "field:guadagno_peso_materno": "", "field:ipertensione": "", "field:diabete": "no", "field:obesita": "", "field:extra": ""}, "Bruno": {"field:codice_ambulatoriale": "", "field:reparto": "", "field:dottore": "", "field:tipologia_parto": "", "field:data_nascita": "", "field:pH": "?", "field:pCO2_mmHg": "", "field:pO2_mmHg": "", "field:HCO3_act_mEq_L": "", "field:HCO3_std_mEq_L": "", "field:base_excess_blood_mmol_L": "", "field:base_excess_ecf_mmol_L": "", "field:base_excess_mmol_L": "", "field:ctCO2_mmol_L": "", "field:lattato_mmol_L": "", "field:peso_neonato": "3.100", "field:lunghezza_neonato": "", "field:circonferenza_cranica": "", "field:apgar1": "", "field:apgar2": "", "field:sesso": "", "field:peso_materno": "", "field:guadagno_peso_materno": "", "field:ipertensione": "", "field:diabete": "no", "field:obesita": "", "field:extra": ""}}');
INSERT INTO "facts" VALUES('blind','5d527e6d2370c543bd30e61405b0068a:correction','{"Anna": {"corrected": "03 parto spontaneo"}, "Bruno": {"corrected": "03 parto spontaneo"}}');
INSERT INTO "facts" VALUES('blind','5d527e6d2370c543bd30e61405b0068a:ner','{"Anna": {"spans": "[[12,16,\"peso_neonato\"]]"}, "Bruno": {"spans": "[[12,16,\"peso_neonato\"]]"}}');
INSERT INTO "facts" VALUES('saw','5d527e6d2370c543bd30e61405b0068a:Anna','{}');
INSERT INTO "facts" VALUES('written','dd5417cf5bc2c1b0aef3f10fe0673a48a6a8210d2ce799b79f00ca68da0cea96','{}');
INSERT INTO "facts" VALUES('written','8172b2371bf6059ac8cab32b902f6d595d71791cf5de330a1af351e08ea7a327','{}');
CREATE INDEX by_note ON changes (note, sheet);
CREATE INDEX accepted ON changes (sheet, note, key) WHERE origin != '';
COMMIT;
PRAGMA user_version = 1;
