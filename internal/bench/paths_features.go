package bench

import (
	"cmp"
	"strings"
)

// A feature is one thing that a user can do, written out for each interface that offers it. A request is a method,
// an address and a body. $name stands for one of the inputs or recipes.
type feature struct {
	// name is empty for a minor feature, which the table sums up with the others.
	name string
	// as is who calls, if not the partner.
	as string
	// before is a request that is made ahead of each try, and not timed.
	before     string
	rest, chat string
	// tool is the name of an MCP tool, and its arguments if they are not the body of rest.
	tool    string
	command string
	// page has a form for its body.
	page string
	// clients is set if they have a method for rest.
	clients bool
}

func (f feature) route() string {
	method, address, _ := splitRequest(cmp.Or(f.rest, f.chat, f.page))
	return cmp.Or(strings.TrimSpace(method+" "+address), "ringfence "+f.command)
}

func (f feature) title() string { return cmp.Or(f.name, "`"+f.route()+"`") }

const (
	inMatter = `"label":{"compartment":"m1"}`
	asFact   = `"use":{"subject":"partner","purpose":"service","mode":"use_as_fact","consequence":"material"}`
	paying   = `POST /v1/acts {"action":"pay","fields":{"pence":100},"items":$sources}`
	done     = `POST /v1/acts/$new_act/outcome {"status":"done"}`
	screen   = "/v1/compartments/m0/screens/p1"
	withdraw = "DELETE /v1/items/$item"
	restore  = "POST /v1/items/$item/restore"
)

// features that only read come first, and those that store much come last, so that the firm keeps its size for as
// long as it can. A name gives the usual size of the input.
var features = []feature{
	{name: "Review a matter", rest: "GET /v1/reviews/report?compartment=m0", command: "review --compartment m0", page: "GET /review?matter=m0"},
	{name: "The review as CSV", rest: "GET /v1/reviews/report.csv?compartment=m0", command: "review --compartment m0 --format csv", page: "GET /review/report?matter=m0&format=csv"},
	{name: "The review as HTML", rest: "GET /v1/reviews/report.html?compartment=m0", command: "review --compartment m0 --format html", page: "GET /review/report?matter=m0"},
	{name: "Review an item", rest: "GET /v1/reviews/report?item=$item", command: "review --item $item", page: "GET /review?item=$item"},
	{name: "Exposure", rest: "GET /v1/reviews/exposure?compartment=m0", page: "GET /review/exposure?matter=m0"},
	{name: "Check every label", rest: "GET /v1/reviews/labels", command: "audit labels"},
	{name: "Export the log", rest: "GET /v1/audit/export", command: "audit export", page: "GET /review/audit/log"},
	{name: "Verify the log", rest: "POST /v1/audit/verify {}", command: "audit verify $log --key $log_key", page: "POST /review/audit"},
	{name: "Export one's own", rest: "GET /v1/me/export"},
	{name: "Back up", command: "backup $path"},
	{name: "Restore", command: "restore $backup --final --data $path"},
	{name: "List decisions to replay", command: "decisions $path"},
	{name: "Export walls as CSV", rest: "GET /v1/walls/export", command: "walls export", page: "GET /walls/export"},
	{name: "Export walls as XLSX", rest: "GET /v1/walls/export?format=xlsx", command: "walls export --format xlsx", page: "GET /walls/export?format=xlsx"},

	{name: "Search, 8 words", rest: `POST /v1/retrieve {"query":$query}`, tool: "retrieve", command: "search -- $query", page: "POST /library query=$query", clients: true},
	{name: "Search for 20 passages", rest: `POST /v1/retrieve {"query":$query,"limit":$twenty}`, tool: "retrieve", command: "search --limit $twenty -- $query", clients: true},
	{name: "Reload 20 turns", rest: "GET /v1/conversations/$conversation?limit=$twenty", page: "GET /conversations/$conversation", clients: true},
	{name: "Read turn 20", rest: "GET /v1/turns/$turn", page: "GET /turns/$turn", clients: true},
	{name: "Check 20 turns", rest: `POST /v1/turns/check {"ids":$turns}`, clients: true},
	{name: "List conversations", rest: "GET /v1/conversations", page: "GET /", clients: true},
	{name: "List items", rest: "GET /v1/items", page: "GET /library", clients: true},
	{name: "List a small matter's items", rest: "GET /v1/items?compartment=m2", page: "GET /library?matter=m2", clients: true},
	{name: "Read an item, 30 KB", rest: "GET /v1/items/$long_item", page: "GET /items/$long_item?passage=0", clients: true},
	{name: "Download a file", rest: "GET /v1/items/$file/file", page: "GET /items/$file/file", clients: true},
	{name: "Decide a use of 20 claims", rest: `POST /v1/uses {"items":$claims,` + asFact + `}`, tool: "use", clients: true},
	{name: "Preview a screen", rest: `POST /v1/previews {"changes":[{"put_screen":{"id":"m0","person":"p1"}}]}`, page: "POST /walls/change change=screen.put&id=m0&person=p1"},
	{name: "Preview a withdrawal", rest: `POST /v1/previews {"changes":[{"withdraw_item":{"id":$item}}]}`, page: "POST /walls/change change=item.withdraw&id=$item"},
	{name: "Preview erasing a matter", rest: `POST /v1/erasures {"compartment":"m0","dry_run":true}`, page: "POST /walls/erasure matter=m0"},
	{name: "Import an unchanged workbook", rest: "POST /v1/walls/import?name=walls.xlsx $workbook", command: "walls import $workbook", page: "POST /walls/import file=$workbook"},

	{rest: "GET /healthz"}, {rest: "GET /readyz"}, {rest: "GET /openapi.json"}, {rest: "GET /v1/me", clients: true}, {rest: "GET /v1/index"},
	{chat: "GET /v1/models"}, {rest: "GET /v1/feed"},
	{rest: "GET /v1/people", page: "GET /walls/people"}, {rest: "GET /v1/people/partner", page: "GET /walls/person?id=partner"},
	{rest: "GET /v1/keys", page: "GET /walls/keys"}, {rest: "GET /v1/keys/set", page: "GET /walls/key?id=set"},
	{rest: "GET /v1/compartments", page: "GET /walls/matters"}, {rest: "GET /v1/compartments/m0", page: "GET /walls/matter?id=m0"},
	{rest: "GET /v1/keys/set/holders"}, {rest: "GET /v1/keys/set/holders/p0"},
	{rest: "GET /v1/compartments/m0/clearances"}, {rest: "GET /v1/compartments/m0/clearances/p0"},
	{rest: "GET /v1/compartments/m1/screens"}, {rest: "GET /v1/compartments/m1/screens/p0"},
	{rest: "GET /v1/compartments/m1/waivers"}, {rest: "GET /v1/compartments/m1/waivers/p1"},
	{rest: "GET /v1/items/$item/label", page: "GET /library/label?id=$item"},
	{rest: "GET /v1/items/$turn/access/p0", page: "GET /library/label?id=$item&person=p0"},
	{rest: "GET /v1/erasures", page: "GET /walls/erasure"}, {rest: "GET /v1/erasures/$erasure", page: "GET /walls/erasure/$erasure"},
	{rest: "GET /v1/holds"}, {before: "PUT /v1/holds/h $hold", rest: "GET /v1/holds/h"},
	{rest: "GET /v1/origins"}, {rest: "GET /v1/origins/register"}, {rest: "GET /v1/policy"},
	{rest: "GET /v1/receipts/$receipt"}, {rest: "GET /v1/receipt-keys"}, {command: "receipt verify $signed_receipt --keys $receipt_keys"},
	{rest: "GET /v1/grants", page: "GET /review/grants"}, {rest: "GET /v1/grants/$grant"},
	{rest: "GET /v1/acts", page: "GET /review/confirmations"}, {rest: "GET /v1/acts/$act"},
	{rest: "GET /v1/audit/checkpoint", command: "audit checkpoint", page: "GET /review/audit/checkpoint"}, {command: "audit key"}, {command: "keys list"},
	{rest: "GET /v1/credentials", command: "credential list"},
	{page: "GET /walls"}, {page: "GET /walls/import"}, {page: "GET /library/add"}, {page: "GET /review"}, {page: "GET /review/audit"}, {page: "GET /sign-in"},
	{page: "GET /review/lineage?item=$turn"}, {page: "GET /turns/$turn/continue"}, {page: "GET /conversations/$conversation/sharing"},
	{page: "POST /items/$claim subject=partner&purpose=service"},

	{name: "Ask, 8 words; 150 back", rest: `POST /v1/ask {"question":$query}`, chat: `POST /v1/chat/completions {"model":"ringfence","messages":[{"role":"user","content":$query}]}`,
		command: "ask --json -- $query", clients: true},
	{name: "The same, streamed", rest: `POST /v1/ask {"question":$query,"stream":true}`,
		chat:    `POST /v1/chat/completions {"model":"ringfence","stream":true,"messages":[{"role":"user","content":$query}]}`,
		command: "ask -- $query", page: "POST /ask question=$query", clients: true},
	{name: "Ask after 20 turns", rest: `POST /v1/ask {"question":$query,"conversation_id":$new_fork}`, chat: `POST /v1/chat/completions {"model":"ringfence","messages":$history}`,
		command: "ask --json --conversation $new_fork -- $query", page: "POST /ask question=$query&conversation=$new_fork", clients: true},
	{name: "Store a turn with 20 sources", rest: `POST /v1/conversations/$new_fork/turns {"question":$query,"answer":$answer,"sources":$sources}`,
		tool: `store {"conversation_id":$new_fork,"question":$query,"answer":$answer,"sources":$sources}`, clients: true},
	{name: "Store a note from 20 sources", rest: `POST /v1/items {"text":$answer,"derived_from":$sources}`, tool: "store", clients: true},
	{name: "Judge an act on 20 items", as: junior, rest: paying, tool: "act", clients: true},
	{name: "Share 20 turns", before: `PATCH /v1/conversations/$conversation {"shared":false}`, rest: `PATCH /v1/conversations/$conversation {"shared":true}`,
		page: "POST /conversations/$conversation/sharing shared=1", clients: true},
	{name: "Screen someone", before: "DELETE " + screen, rest: "PUT " + screen + " {}", page: "POST /walls/change change=screen.put&id=m0&person=p1&apply=1"},
	{name: "Replace a team of 5", as: admin, before: `PUT /v1/compartments/m3/clearances {"members":[]}`, rest: `PUT /v1/compartments/m3/clearances {"members":$team}`},
	{name: "Withdraw a source of 20 turns", before: restore, rest: withdraw, page: "POST /walls/change change=item.withdraw&id=$item&apply=1", clients: true},
	{name: "Restore it", before: withdraw, rest: restore, page: "POST /walls/change change=item.restore&id=$item&apply=1"},
	{name: "Relabel it", before: `PUT /v1/items/$item/label {"classification":"confidential","compartment":"m0","owners":["everyone"]}`,
		rest: `PUT /v1/items/$item/label {"classification":"privileged","compartment":"m0","owners":["everyone"]}`,
		page: "POST /walls/change change=item.relabel&id=$item&classification=privileged&matter=m0&owner=everyone&apply=1"},

	{rest: `POST /v1/conversations {"fork_from":$turn}`, clients: true},
	{rest: `PUT /v1/people/p2 {"name":$unique,"classification":"privileged"}`, page: "POST /walls/change change=person.put&id=p2&name=$unique&classification=privileged&active=1&apply=1"},
	{rest: `PUT /v1/keys/set {"name":$unique}`, page: "POST /walls/change change=key.put&id=set&name=$unique&apply=1"},
	{rest: `PUT /v1/compartments/m4 {"name":$unique}`, page: "POST /walls/change change=compartment.put&id=m4&name=$unique&apply=1"},
	{rest: `PUT /v1/keys/set/holders/p1 {"reason":$unique}`}, {before: "PUT /v1/keys/set/holders/p1 {}", rest: "DELETE /v1/keys/set/holders/p1"},
	{rest: `PUT /v1/compartments/m4/clearances/p1 {"reason":$unique}`}, {before: "PUT /v1/compartments/m4/clearances/p1 {}", rest: "DELETE /v1/compartments/m4/clearances/p1"},
	{rest: `PUT /v1/compartments/m4/waivers/p1 {"reason":$unique}`}, {before: `PUT /v1/compartments/m4/waivers/p1 {"reason":"agreed"}`, rest: "DELETE /v1/compartments/m4/waivers/p1"},
	{before: "PUT " + screen + " {}", rest: "DELETE " + screen},
	{rest: "PUT /v1/holds/$unique $hold", page: "POST /walls/hold id=$unique&matter=m0"},
	{before: "PUT /v1/holds/h $hold", rest: "DELETE /v1/holds/h", page: "POST /walls/hold/release id=h"},
	{rest: `PUT /v1/origins/post {"writers":["partner"]}`}, {rest: "PUT /v1/policy {}"},
	{rest: "POST /v1/items/$claim/confirmations", page: "POST /items/$claim/confirmation"},
	{rest: `POST /v1/grants {"holder":"p0","actions":["file"]}`, page: "POST /review/grants holder=p0&actions=file"},
	{rest: "DELETE /v1/grants/$new_grant", page: "POST /review/grants/$new_grant/revocation"},
	{rest: "POST /v1/acts/$new_waiting_act/confirmation", page: "POST /review/confirmations/$new_waiting_act"},
	{as: junior, rest: done, tool: `act_outcome {"id":$new_act,"status":"done"}`},
	{as: junior, before: done, rest: `POST /v1/acts/$new_act/readback {"fields":{"pence":100}}`, tool: `act_readback {"id":$new_act,"fields":{"pence":100}}`},
	{as: broker, rest: `POST /v1/tokens {"person":"p0"}`, clients: true},
	{as: admin, rest: `POST /v1/credentials {"name":"loader"}`, command: "credential create loader --person p0"},
	{as: admin, rest: "DELETE /v1/credentials/$new_credential", command: "credential revoke $new_credential"},
	{command: "keys rotate"}, {command: "token --person p0"}, {command: "link --person p0"}, {command: "tenant create $unique --admin admin"},

	{name: "Erase 10 documents", rest: `POST /v1/erasures {"items":$new_items}`, page: "POST /walls/erasure confirm=erase&items=$new_items"},
	{name: "Add a document, 30 KB", rest: `POST /v1/items {"text":$document,` + inMatter + `}`, clients: true},
	{name: "Add a PDF, 10 pages", rest: "POST /v1/files?name=a.pdf&compartment=m1 $pdf", command: "ingest --compartment m1 $pdf", page: "POST /library/add matter=m1&file=$pdf", clients: true},
	{name: "Add a DOCX, 10 pages", rest: "POST /v1/files?name=a.docx&compartment=m1 $docx", command: "ingest --compartment m1 $docx", page: "POST /library/add matter=m1&file=$docx", clients: true},
	{name: "Add a folder of mail", command: "ingest --compartment m1 $mail", page: "POST /library/add matter=m1&file=$mail"},
	{name: "Add 100 documents", rest: `POST /v1/items/batch {"items":$batch}`, command: "ingest $lines", clients: true},
	{name: "Import 20 matters with teams", rest: "POST /v1/walls/import?apply=true $wall_list", command: "walls import --apply $wall_list", page: "POST /walls/import apply=1&file=$wall_list"},
}

// embeddingFeatures are timed with the default model, in a firm that has no papers.
var embeddingFeatures = []feature{
	{name: "Search, 8 words, with the default model", rest: `POST /v1/retrieve {"query":$query,"mode":"vector"}`},
	{name: "Add 150 words, with the default model", rest: `POST /v1/items {"text":$answer}`},
}

// A recipe makes something by a request, and stands for one field of the reply, or for all of it as a file. If its
// name begins with "new_" it is made for each try, and otherwise once.
type recipe struct{ as, request, field string }

var recipes = map[string]recipe{
	"long_item":       {partner, `POST /v1/items {"text":$document,` + inMatter + `}`, "id"},
	"file":            {partner, "POST /v1/files?name=a.pdf&compartment=m1 $pdf", "id"},
	"erasure":         {partner, `POST /v1/erasures {"items":$new_items}`, "id"},
	"receipt":         {partner, `POST /v1/uses {"items":$claims,` + asFact + `}`, "receipt_id"},
	"signed_receipt":  {partner, "GET /v1/receipts/$receipt", ""},
	"receipt_keys":    {partner, "GET /v1/receipt-keys", ""},
	"log":             {partner, "GET /v1/audit/export", ""},
	"log_key":         {partner, "GET /v1/audit/checkpoint", "key"},
	"workbook":        {partner, "GET /v1/walls/export?format=xlsx", ""},
	"grant":           {partner, `POST /v1/grants {"holder":"junior","actions":["pay","send"],"scope":{"pence":{"max":500},"items":{"one_of":$sources}},"confirm_before":["send"],"confirmers":["partner"]}`, "id"},
	"act":             {junior, paying, "id"},
	"new_act":         {junior, paying, "id"},
	"new_waiting_act": {junior, strings.Replace(paying, "pay", "send", 1), "id"},
	"new_grant":       {partner, `POST /v1/grants {"holder":"p0","actions":["file"]}`, "id"},
	"new_credential":  {admin, `POST /v1/credentials {"name":"loader"}`, "id"},
	"new_fork":        {partner, `POST /v1/conversations {"fork_from":$other_turn}`, "id"},
}
