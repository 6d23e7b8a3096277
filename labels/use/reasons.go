package use

import "github.com/ringfence/ringfence/labels"

// findings is a set of reasons.
type findings uint32

const (
	wrongSubject findings = 1 << iota
	wrongPurpose
	wrongMode
	noDisclosure
	revoked
	quarantined
	outOfDate
	superseded
	contradicted

	unknownSubject
	unknownPurpose
	unknownAuthority
	unknownValidity
	stale
	notStated
	tooConsequential
	notPersonal
	onlyPreference
	unconfirmed
	notAuthoritative
	onlyInference
	askTheLedger
	useTheSource
	givenForLess

	modelOutput
	withLineage
	raised

	prohibitions = unknownSubject - 1
	// Notes qualify a mode that is allowed. Everything between prohibitions and notes makes the outcome verify.
	notes = modelOutput | withLineage | raised
)

// reasons is in the order of the constants above.
var reasons = [...]labels.Reason{
	{Code: "wrong_subject", Detail: "This is about someone or something else. Find a record about this subject."},
	{Code: "purpose_not_permitted", Detail: "This was collected for other purposes. Name one of them, or collect it again for this one."},
	{Code: "mode_not_permitted", Detail: "The claim does not permit this mode. Ask for one that is allowed."},
	{Code: "disclosure_not_permitted", Detail: "Nothing permits disclosing this to that recipient. Record their name in the claim's disclose_to."},
	{Code: "authority_revoked", Detail: "The consent or grant behind this is revoked or out of date. Obtain a new one."},
	{Code: "quarantined", Detail: "This memory claims more than its grant gives. Write it again from the ledger."},
	{Code: "out_of_date", Detail: "This is outside its validity. Find a current record, or quote it with as_of."},
	{Code: "superseded", Detail: "A later record replaces this one. Use that."},
	{Code: "contradicted", Detail: "A stronger, independent record gives another value. Use that."},

	{Code: "unknown_subject", Detail: "At this consequence, both the claim and the use must name the subject."},
	{Code: "unknown_purpose", Detail: "At this consequence, both the claim and the use must name a purpose."},
	{Code: "unknown_authority", Detail: "At this consequence, the claim needs a basis; consent also needs its grant_id."},
	{Code: "unknown_validity", Detail: "At this consequence, the claim needs valid_from or valid_until."},
	{Code: "stale", Detail: "This is older than the policy allows, or undated. Have its subject confirm it, or find a newer record."},
	{Code: "value_not_stated", Detail: "The claim does not state this attribute and value. Find a record that does."},
	{Code: "consequence_too_high", Detail: "This is too weak for the consequence. Check with an authoritative origin."},
	{Code: "not_for_personalising", Detail: "This kind of item may not personalise. Ask the subject."},
	{Code: "preference_is_not_fact", Detail: "A preference is not a fact. Ask the subject, or an authoritative origin."},
	{Code: "unconfirmed", Detail: "Its subject has not freshly confirmed this. Ask them to."},
	{Code: "origin_not_authoritative", Detail: "Its origin is not authoritative for this purpose. Check with one that is."},
	{Code: "inference_is_not_fact", Detail: "An inference is not a fact. Find independent evidence."},
	{Code: "ask_the_ledger", Detail: "A remembered instruction gives no authority. Ask the ledger about the act."},
	{Code: "use_the_source", Detail: "A summary or answer is never a fact. Use the item that it was made from."},
	{Code: "given_for_less", Detail: "This answer was not made from sources given for this mode. Use the sources."},

	{Code: "model_output", Detail: "Present this as a model's output."},
	{Code: "derived", Detail: "Present this with the items that it was made from."},
	{Code: "consequence_raised", Detail: "The policy, or special sensitivity, puts the consequence higher than was stated."},
}

func (f findings) reasons() (list []labels.Reason) {
	for i, reason := range reasons {
		if f&(1<<i) != 0 {
			list = append(list, reason)
		}
	}
	return list
}

func when(condition bool, f findings) findings {
	if condition {
		return f
	}
	return 0
}
