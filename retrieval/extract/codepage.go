package extract

import "strconv"

// codePage returns the charset of a Windows code page, or "" if it is unknown.
func codePage(page int) string {
	switch {
	case page == 874 || (page >= 1250 && page <= 1258):
		return "windows-" + strconv.Itoa(page)
	case page >= 28591 && page <= 28605:
		return "iso-8859-" + strconv.Itoa(page-28590)
	}
	return map[int]string{
		866: "ibm866", 932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", 10000: "macintosh", 20866: "koi8-r", 21866: "koi8-u",
		50220: "iso-2022-jp", 50221: "iso-2022-jp", 50222: "iso-2022-jp", 51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030", 65001: "utf-8",
	}[page]
}

// windowsPage returns the code page in which Outlook stores a message that travelled in another. UTF-8 implies none.
func windowsPage(internet int) int {
	if page, ok := map[int]int{
		20866: 1251, 21866: 1251, 28591: 1252, 28592: 1250, 28594: 1257, 28595: 1251, 28596: 1256, 28597: 1253, 28598: 1255, 28599: 1254,
		28605: 1252, 38598: 1255, 50220: 932, 50221: 932, 50222: 932, 51932: 932, 51949: 949, 52936: 936, 65001: 0,
	}[internet]; ok {
		return page
	}
	return internet
}

// localePage returns the code page of a Windows locale that does not use the Western one.
func localePage(locale int) int {
	if locale == 0x0804 || locale == 0x1004 { // simplified Chinese
		return 936
	}
	return map[int]int{
		0x01: 1256, 0x02: 1251, 0x04: 950, 0x05: 1250, 0x08: 1253, 0x0d: 1255, 0x0e: 1250, 0x11: 932, 0x12: 949, 0x15: 1250, 0x18: 1250,
		0x19: 1251, 0x1b: 1250, 0x1e: 874, 0x1f: 1254, 0x22: 1251, 0x24: 1250, 0x25: 1257, 0x26: 1257, 0x27: 1257, 0x2a: 1258,
	}[locale&0x3ff]
}

// fontPage returns the code page of an RTF font's character set, or 0 for the document's own.
func fontPage(set int) int {
	return map[int]int{
		77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256, 186: 1257,
		204: 1251, 222: 874, 238: 1250,
	}[set]
}
