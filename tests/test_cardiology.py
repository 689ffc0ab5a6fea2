"""The rules on cardiology anamneses: the traps, spans, the checks and the prompts."""

import pytest

from cartella.lexer.lexer import Lexer
from cartella.study.folder import Study, packaged_root
from cartella.study.tasks import Task
from cartella.systems.rules import Rules

# A bare name is present, and `-` before it is absent.
CONDITIONS = {
    "Nega diabete, ipertensione e dislipidemia.": "-DB -HY -DY",
    "Nega angor, dispnea, cardiopalmo, sincopi ed episodi di FA.": "-FA",
    "Nega fumo, ipertensione arteriosa in terapia con ramipril.": "HY",
    "Nega diabete ma riferisce ipercolesterolemia.": "-DB DY",
    "Nega DM. BPCO in terapia inalatoria.": "-DB COPD",
    "nega dm. fa permanente in nao": "-DB FA",
    "Nega allergie, iperteso, diabetico.": "HY DB",
    "Non fumatore, iperteso, dislipidemico.": "HY DY",
    "Non diabetico, iperteso.": "-DB HY",
    "Non iperteso né diabetico, dislipidemico.": "-HY -DB DY",
    "Iperteso, non diabetico, non dislipidemico": "HY -DB -DY",
    "Non è iperteso, diabetico o dislipidemico.": "-HY -DB -DY",
    "Nega di essere iperteso o diabetico.": "-HY -DB",
    "Non risulta diabetica né ipertesa.": "-HY -DB",
    "No DM, no BPCO, ipertensione da anni": "-DB -COPD HY",
    "Nessuna ipertensione nota (HT), diabete mellito (DM) o dislipidemia.": "-HY -DB -DY",
    "Nessun diabete - Ipercolesterolemia - Ipotiroidismo": "-DB DY",
    "Diabete senza danno d'organo e dislipidemia.": "DB DY",
    "Anamnesi negativa per diabete mellito tipo 2, BPCO e flutter.": "-DB -COPD -FL",
    "Non storia di fibrillazione o flutter atriale.": "-FA -FL",
    "Mai documentata FA.": "-FA",
    "L'Holter non ha evidenziato pause, FA o flutter.": "-FA -FL",
    "Ipertensione: sì; diabete: no; dislipidemia: no": "HY -DB -DY",
    "ipertensione sì, diabete no, dislipidemia sì": "HY -DB DY",
    "Ipertensione: no\nDiabete: sì\nBPCO: no": "-HY DB -COPD",
    "Diabete, ipertensione e dislipidemia assenti.": "-DB -HY -DY",
    "Nega:\n- diabete\n- ipertensione\nBPCO lieve": "-DB -HY COPD",
    "DM tipo 2 non insulino-dipendente, ipertensione non trattata.": "DB HY",
    "FA non valvolare, BPCO.": "FA COPD",
    "BBS non noto in precedenza.": "BBSx",
    "Non portatore di PM.": "-PM",
    "Non è portatrice di pacemaker o ICD.": "-PM",
    "FA ablata nel 2019. Non recidive di FA.": "FA",
    "Padre deceduto a 70 anni per IMA, diabetico e iperteso. Dislipidemia.": "DY",
    "Madre ipertesa, il paziente è diabetico.": "DB",
    "Familiarità per ipertensione, diabete e ictus.": "",
    "FRCV: familiarità per cardiopatia ischemica, ipertensione, dislipidemia.": "HY DY",
    "Familiarità per diabete, iperteso.": "HY",
    "Nega familiarità per diabete.": "",
    "Diabete nella madre, ipertensione da 5 anni.": "HY",
    "Anamnesi familiare:\nipertensione e diabete\nAPR: BPCO": "COPD",
    "Vive con la moglie, iperteso.": "HY",
    "Coniugato, due figli, iperteso.": "HY",
    "Ipercolesterolemia familiare, ipertensione.": "DY HY",
    "Fratello portatore di pacemaker.": "",
    "Ipertensione polmonare severa, ipertensione portale, cardiopatia ipertensiva.": "",
    "Ipertensione arteriosa polmonare. Ipotensione ortostatica.": "",
    "Ipertensione arteriosa, polmonite nel 2019.": "HY",
    "Prediabete, diabete insipido, antidiabetici sospesi dal diabetologo.": "",
    "In terapia con metformina, atorvastatina e ramipril.": "",
    "QRS stretto, complessi rS in V1, malattia del nodo sinusale.": "",
    "ECG: RS 70 bpm, BBDx + EAS.": "RS BBDx",
    "Bradicardia sinusale, blocco completo di branca sinistra.": "RS BBSx",
    "Non in ritmo sinusale.": "-RS",
    "Nega cardiopalmo, ritmo sinusale.": "RS",
    "Due anni fa fibrillazione ventricolare. Fa uso di FANS e fa le scale.": "",
    "IMA 2 ANNI FA, IPERTESO": "HY",
    "Da 3 anni FA parossistica.": "FA",
    "Episodio di fibrillo-flutter.": "FA FL",
    "Sospetta BPCO. Holter per escludere FA. Diabete?": "",
    "Posta indicazione a impianto di PM.": "",
    "Indicazione a impianto di PM bicamerale, eseguito nel 2020.": "PM",
    "Portatore di ICD.": "",
    "Portatore di CRT-D.": "PM",
    "Tachicardia ventricolare con morfologia a BBS.": "",
    "Extrasistoli ventricolari e BBS.": "BBSx",
    "ipertensioen arteriosa, diabte, dislipedemia, fiibrillazione atriale": "HY DB DY FA",
    "Glicemia 98 mg/dl, FA 120 U/l, Ht 41%, MCV 88 fl, IA lieve.": "",
}
NUMBERS = {
    "Dispnea (NYHA II-III).": "NYHA=3",
    "classe ny ha iib - iii": "NYHA=3",
    "nyha 2 -3": "NYHA=3",
    "In III classe NYHA.": "NYHA=3",
    "Seconda classe funzionale NYHA.": "NYHA=2",
    "NYHA I-II/IV": "NYHA=2",
    "Classe funzionale II della New York Heart Association (NYHA).": "NYHA=2",
    "Passato da NYHA III a II.": "NYHA=2",
    "Attualmente NYHA III, in precedenza NYHA II.": "NYHA=3",
    "NYHA II, III tono.": "NYHA=2",
    "Angina in classe funzionale II. Killip II. Dispnea da sforzo lieve.": "",
    "Migliorano la classe funzionale e i volumi.": "",
    "FE 40-45%": "EF=43",
    "FE compresa tra il 35 e il 40%": "EF=38",
    "f.e. 0,55": "EF=55",
    "FE=42 %": "EF=42",
    "50% EF": "EF=50",
    "LVEF 25,5%": "EF=26",
    "Frazione d'eiezione gravemente depressa, stimata al 20%.": "EF=20",
    "FE conservata, stenosi del 70% della IVA.": "",
    "FE conservata e carotide al 50%.": "",
    "Fe 45, ferritina 20.": "",
    "FEVS 55%, frazione di eiezione del ventricolo destro 40%.": "EF=55",
    "FE 55%. Ventricolo destro dilatato (FE 35%).": "EF=55",
    "Eco 2023: FE 45%. Nel 2015 IMA con FE 30%.": "EF=45",
    "Nel 2015 FE 30%. Eco di controllo: FE 45%.": "EF=45",
    "FE 45% (nel 2019 era 35%).": "EF=45",
    "FE 45% (35% nel 2019).": "EF=45",
    "FE 35% (precedente 50%).": "EF=35",
    "FE 50% (11/2022), FE 40% (03/2022).": "EF=50",
    "FE 30% nel 2019, dopo la terapia risalita al 45%.": "EF=45",
    "FE passata dal 55 al 35%.": "EF=35",
    "FE 35%, in calo rispetto al 50% del 2020.": "EF=35",
    "Oggi FE 38%. Al controllo del 2021 FE 52%.": "EF=38",
    "Due mesi fa FE 40%; tre anni fa FE 60%.": "EF=40",
    "Eco (marzo 2024): VS dilatato. FE 35%. Eco (gennaio 2024): VS normale. FE 55%.": "EF=35",
    "FE 30%. Miglioramento della FE al 45%. Diagnosi: cardiomiopatia (FE 30%).": "EF=45",
    "FE 50%. ICD se FE < 35%.": "EF=50",
    "Fratello con FE 25%.": "",
}


@pytest.fixture(scope="module")
def lexer():
    return Lexer(Study.find(packaged_root()).domain("cardiology"))


def extracted(lexer, note):
    return Rules(Task.EXTRACTION, lexer).read(note)


@pytest.mark.parametrize("note", CONDITIONS)
def test_a_condition_is_the_patients_own_and_denied_only_when_the_note_denies_it(lexer, note):
    names = CONDITIONS[note].split()
    wanted = {name.lstrip("-"): "absent" if name[0] == "-" else "present" for name in names}
    assert extracted(lexer, note).fields == wanted


@pytest.mark.parametrize("note", NUMBERS)
def test_a_class_or_an_ejection_fraction_is_the_most_recent_one_written(lexer, note):
    assert extracted(lexer, note).fields == dict(one.split("=") for one in NUMBERS[note].split())
