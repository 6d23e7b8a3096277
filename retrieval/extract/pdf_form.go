package extract

import (
	"strings"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// openForm makes the values of the PDF's fields readable, if it has any.
func (f *pdfFile) openForm() (closeForm func()) {
	kind, err := f.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: f.document})
	if err != nil || kind.FormType == enums.FPDF_FORMTYPE_NONE {
		return func() {}
	}
	// The binding insists on these callbacks, which serve a form that someone is filling in.
	opened, err := f.FPDFDOC_InitFormFillEnvironment(&requests.FPDFDOC_InitFormFillEnvironment{Document: f.document, FormFillInfo: structs.FPDF_FORMFILLINFO{
		FFI_Invalidate:         func(references.FPDF_PAGE, float64, float64, float64, float64) {},
		FFI_SetCursor:          func(enums.FXCT) {},
		FFI_SetTimer:           func(int, func(int)) int { return 0 },
		FFI_KillTimer:          func(int) {},
		FFI_GetLocalTime:       func() structs.FPDF_SYSTEMTIME { return structs.FPDF_SYSTEMTIME{} },
		FFI_GetPage:            func(references.FPDF_DOCUMENT, int) *references.FPDF_PAGE { return nil },
		FFI_GetRotation:        func(references.FPDF_PAGE) enums.FPDF_PAGE_ROTATION { return enums.FPDF_PAGE_ROTATION_NONE },
		FFI_ExecuteNamedAction: func(string) {},
	}})
	if err != nil || kind.FormType == enums.FPDF_FORMTYPE_XFA_FULL {
		f.out.warn(PartUnreadable, "the PDF's form is damaged or dynamic (XFA), so what was filled in was left out; print it to a new PDF")
	}
	if err != nil {
		return func() {}
	}
	f.form = opened.FormHandle
	return func() {
		_, _ = f.FPDFDOC_ExitFormFillEnvironment(&requests.FPDFDOC_ExitFormFillEnvironment{FormHandle: f.form})
	}
}

// annotations returns a line for each filled field and comment on a page.
func (f *pdfFile) annotations(page requests.Page) string {
	count, err := f.FPDFPage_GetAnnotCount(&requests.FPDFPage_GetAnnotCount{Page: page})
	if err != nil {
		return ""
	}
	var text strings.Builder
	seen := map[string]bool{"": true} // the buttons of a group each carry its value
	for i := range count.Count {
		got, err := f.FPDFPage_GetAnnot(&requests.FPDFPage_GetAnnot{Page: page, Index: i})
		if err != nil {
			continue
		}
		if l := f.annotation(got.Annotation); !seen[l] {
			seen[l] = true
			text.WriteString(lineGap + l)
		}
		_, _ = f.FPDFPage_CloseAnnot(&requests.FPDFPage_CloseAnnot{Annotation: got.Annotation})
	}
	return text.String()
}

func (f *pdfFile) annotation(a references.FPDF_ANNOTATION) string {
	kind, err := f.FPDFAnnot_GetSubtype(&requests.FPDFAnnot_GetSubtype{Annotation: a})
	if err != nil || kind.Subtype == enums.FPDF_ANNOT_SUBTYPE_LINK || kind.Subtype == enums.FPDF_ANNOT_SUBTYPE_POPUP {
		return ""
	}
	if kind.Subtype == enums.FPDF_ANNOT_SUBTYPE_FILEATTACHMENT {
		f.out.attach(f.pinned(a))
	}
	if kind.Subtype != enums.FPDF_ANNOT_SUBTYPE_WIDGET {
		got, err := f.FPDFAnnot_GetStringValue(&requests.FPDFAnnot_GetStringValue{Annotation: a, Key: "Contents"})
		if err != nil || strings.TrimSpace(got.Value) == "" {
			return ""
		}
		return "[Comment] " + got.Value
	}
	value, err := f.FPDFAnnot_GetFormFieldValue(&requests.FPDFAnnot_GetFormFieldValue{FormHandle: f.form, Annotation: a})
	if err != nil || strings.TrimSpace(value.FormFieldValue) == "" || value.FormFieldValue == "Off" {
		return ""
	}
	name, err := f.FPDFAnnot_GetFormFieldName(&requests.FPDFAnnot_GetFormFieldName{FormHandle: f.form, Annotation: a})
	if err != nil {
		return value.FormFieldValue
	}
	return name.FormFieldName + ": " + value.FormFieldValue
}

// pinned returns a file that is attached to a place on a page.
func (f *pdfFile) pinned(a references.FPDF_ANNOTATION) Attachment {
	got, err := f.FPDFAnnot_GetFileAttachment(&requests.FPDFAnnot_GetFileAttachment{Document: f.document, Annotation: a})
	if err != nil {
		return Attachment{Refusal: damaged("attached file")}
	}
	name, unnamed := f.FPDFAttachment_GetName(&requests.FPDFAttachment_GetName{Attachment: got.Attachment})
	file, err := f.FPDFAttachment_GetFile(&requests.FPDFAttachment_GetFile{Attachment: got.Attachment})
	if unnamed != nil || err != nil {
		return Attachment{Refusal: damaged("attached file")}
	}
	return Attachment{Name: name.Name, Bytes: file.Contents}
}
