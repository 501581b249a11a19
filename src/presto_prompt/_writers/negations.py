"""Whether a sentence has a word that forbids or demands. A false find only keeps a sentence."""

import re
import unicodedata

# A star stands for the rest of a word. Words that English has in another sense are left out.
_WORDS = {
    "English": "no not never none nothing nobody neither nor cannot dont donts *n't *n'ts avoid* "
    "refus* declin* refrain forbid* prohibit* disallow* banned without "
    "must always only shall should require required mandatory ensure unless",
    "German": "nicht nichts nie niemals niemand* kein* ohne verbot* untersag* vermeid* "
    "muss* müssen immer stets nur",
    "Dutch": "niet niets nooit geen zonder verboden vermijd* moet* altijd alleen",
    "Nordic": "inte ikke ikkje ekki aldrig aldri aldrei ingen inget inga utan uden uten undvik "
    "undgå unngå måste skal alltid altid endast",
    "French": "ne n'* pas jamais aucun* sans interdi* évite* dois doit devez toujours uniquement",
    "Spanish": "nunca jamás ningún ningun* nada nadie sin prohíb* evit* debe debes "
    "siempre solo sólo",
    "Portuguese": "não nao nenhum* sem proib* deve sempre apenas somente",
    "Italian": "non mai nessun* niente senza vietat* devi",
    "Romanian": "nu niciodată nici* fără interzis* trebuie întotdeauna doar",
    "Polish": "nigdy żadn* żaden bez unikaj zakaz* zabron* musi* zawsze tylko",
    "Czech, Slovak": "nikdy nesm* žádn* žiadn* zakáz* musí* vždy pouze "
    "ne*uj ne*ujte ne*ej ne*ejte ne*aj ne*ajte ne*ávat ne*ovat nepiš*",
    "South Slavic": "nikad* nikoli nemoj* uvijek uvek vedno никад* никога немој* винаги",
    "Russian, Ukrainian": "не ни нет ні никогда ніколи нельзя без запре* заборон* избега* уника* "
    "долж* повин* всегда завжди только лише",
    "Baltic": "niekada negalima visada nekad nedrīkst* vienmēr",
    "Greek": "μη μην δεν ποτέ όχι χωρίς απαγορ* πρέπει πάντα μόνο",
    "Hungarian": "nem soha* sose* tilos nélkül kell mindig csak",
    "Finnish, Estonian": "ei älä älkää koskaan kielle* ilman aina täytyy ära ärge kunagi alati",
    "Turkish": "asla hiç* sakın değil* yasak* *mayın *meyin *mayınız *meyiniz *mamalı* *memeli* "
    "daima sadece yalnızca",
    "Indonesian, Malay": "jangan* tidak bukan dilarang tanpa harus wajib selalu hanya",
    "Vietnamese": "không đừng chớ cấm tránh phải luôn chỉ",
    "Filipino, Swahili": "huwag hindi bawal dapat kamwe lazima",
    "Arabic, Persian, Urdu": "لا ولا فلا لن ليس عدم ممنوع يمنع تجنب يجب أبدا* دائما* فقط "
    "هرگز نباید نکن* باید همیشه نہ نہیں مت",
    "Hebrew": "לא ולא אל ואל אין אסור לעולם בלי חובה תמיד רק",
}
# In these scripts, spaces do not set a word off from its neighbours or its endings.
_PIECES = (
    "不 勿 别 別 禁 避免 必须 必須 务必 務必 只 仅 僅 始终 "
    "ない ません ずに 決して 絶対 必ず のみ だけ 常に "
    "않 마세요 마십시오 마라 말고 말라 말것 금지 절대 반드시 항상 "
    "ไม่ ห้าม อย่า ต้อง नहीं कभी हमेशा केवल चाहिए কখন নিষেধ"
)
_PHRASES = r"\bmake sure\b|\A\W*(?:if|when|whenever)\b|\s(?:मत|न|না|말 것)[\s।]"


def _alternatives(words: str) -> str:
    return "|".join(re.escape(word).replace(r"\*", r"\w*") for word in words.split())


_ANY = re.compile(
    rf"\b(?:{_alternatives(' '.join(_WORDS.values()))})\b|{_alternatives(_PIECES)}|{_PHRASES}",
    re.IGNORECASE,
)


def forbids_or_demands(sentence: str) -> bool:
    return bool(_ANY.search(unicodedata.normalize("NFC", sentence).replace("’", "'")))
