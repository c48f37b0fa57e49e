/* The findings as the JSON that the page reads. page/data.js describes it. */
#ifndef GCD_HTML_DATA_H
#define GCD_HTML_DATA_H

#include "gcdump/report/html/encoder.h"

/* Its parts. They give an object, whose members become the report's. */
json_t *gcd_dump_data(gcd_encoder *encoder);
json_t *gcd_process_data(gcd_encoder *encoder);
json_t *gcd_fleet_data(gcd_encoder *encoder);
json_t *gcd_async_data(gcd_encoder *encoder);
json_t *gcd_string_data(gcd_encoder *encoder);
json_t *gcd_suspect_data(gcd_encoder *encoder);
json_t *gcd_type_data(gcd_encoder *encoder);
json_t *gcd_map_data(gcd_encoder *encoder);
json_t *gcd_change_data(gcd_encoder *encoder);

#endif
