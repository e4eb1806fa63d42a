"""Read what a workbook's sheet shows.

`sheets` takes the stored values from calamine, which is fast but reports no formats. `xlsx`, `xls`
and `ods` each add the `display` of their own file type, and `number_formats` applies a format.
"""
