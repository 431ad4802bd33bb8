# The URL table of conf/dataset/url.yaml under TabularBench's threat model: see docs/tabularbench.md.
defaults: [common/base, common/download, _self_]
name: url_tabularbench
reader: tabprobe.data.readers.plain
label: status
drop: # the address, and the 24 columns about the page's content
  [url, nb_hyperlinks, ratio_intHyperlinks, ratio_extHyperlinks, ratio_nullHyperlinks, nb_extCSS,
   ratio_intRedirection, ratio_extRedirection, ratio_intErrors, ratio_extErrors, login_form,
   external_favicon, links_in_tags, submit_email, ratio_intMedia, ratio_extMedia, sfh, iframe,
   popup_window, safe_anchor, onmouseover, right_clic, empty_title, domain_in_title,
   domain_with_copyright]
split: {test: 0.2, attacker: 0.2, oversample: false, seed: 42} # the attacker's are the validation rows
rows: 1000
download:
  folder: url
  url: https://data.mendeley.com/public-files/datasets/c2gw7fy2j4/files/575316f4-ee1d-453e-a04f-7b950915b61b/file_downloaded
  sha256:
    dataset_B_05_2020.csv: 21093e2902e5441c86a6daf95e86e7c332046e477fdf109a579d7bd81e586d6c
schema:
  one_hot: []
  rules: # those of its 14 that restrict a row
    - length_hostname <= length_url
    - >-
      nb_dots + nb_hyphens + nb_at + nb_qm + nb_and + nb_or + nb_eq + nb_underscore + nb_tilde
      + nb_percent + nb_slash + nb_star + nb_colon + nb_comma + nb_semicolumn + 3 * nb_space <= length_url
    - 3 * nb_www + 4 * nb_com + 2 * http_in_path <= length_url
    - nb_external_redirection <= nb_redirection
  features: # all can change; their range over all 11,430 rows bounds them and scales them
    length_url: {min: 12, max: 1641}
    length_hostname: {min: 4, max: 214}
    ip: {min: 0, max: 1}
    nb_dots: {min: 1, max: 24}
    nb_hyphens: {min: 0, max: 43}
    nb_at: {min: 0, max: 4}
    nb_qm: {min: 0, max: 3}
    nb_and: {min: 0, max: 19}
    nb_or: {min: 0, max: 0}
    nb_eq: {min: 0, max: 19}
    nb_underscore: {min: 0, max: 18}
    nb_tilde: {min: 0, max: 1}
    nb_percent: {min: 0, max: 96}
    nb_slash: {min: 2, max: 33}
    nb_star: {min: 0, max: 1}
    nb_colon: {min: 1, max: 7}
    nb_comma: {min: 0, max: 4}
    nb_semicolumn: {min: 0, max: 20}
    nb_dollar: {min: 0, max: 6}
    nb_space: {min: 0, max: 18}
    nb_www: {min: 0, max: 2}
    nb_com: {min: 0, max: 6}
    nb_dslash: {min: 0, max: 1}
    http_in_path: {min: 0, max: 4}
    https_token: {min: 0, max: 1}
    ratio_digits_url: {min: 0, max: 0.7238805970000001}
    ratio_digits_host: {min: 0, max: 0.8}
    punycode: {min: 0, max: 1}
    port: {min: 0, max: 1}
    tld_in_path: {min: 0, max: 1}
    tld_in_subdomain: {min: 0, max: 1}
    abnormal_subdomain: {min: 0, max: 1}
    nb_subdomains: {min: 1, max: 3}
    prefix_suffix: {min: 0, max: 1}
    random_domain: {min: 0, max: 1}
    shortening_service: {min: 0, max: 1}
    path_extension: {min: 0, max: 1}
    nb_redirection: {min: 0, max: 6}
    nb_external_redirection: {min: 0, max: 1}
    length_words_raw: {min: 1, max: 106}
    char_repeat: {min: 0, max: 146}
    shortest_words_raw: {min: 1, max: 31}
    shortest_word_host: {min: 1, max: 39}
    shortest_word_path: {min: 0, max: 40}
    longest_words_raw: {min: 2, max: 829}
    longest_word_host: {min: 1, max: 62}
    longest_word_path: {min: 0, max: 829}
    avg_words_raw: {min: 2, max: 128.25}
    avg_word_host: {min: 1, max: 39}
    avg_word_path: {min: 0, max: 250}
    phish_hints: {min: 0, max: 10}
    domain_in_brand: {min: 0, max: 1}
    brand_in_subdomain: {min: 0, max: 1}
    brand_in_path: {min: 0, max: 1}
    suspecious_tld: {min: 0, max: 1}
    statistical_report: {min: 0, max: 2}
    whois_registered_domain: {min: 0, max: 1}
    domain_registration_length: {min: -1, max: 29829}
    domain_age: {min: -12, max: 12874}
    web_traffic: {min: 0, max: 10767986}
    dns_record: {min: 0, max: 1}
    google_index: {min: 0, max: 1}
    page_rank: {min: 0, max: 10}
